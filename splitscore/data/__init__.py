"""In-memory tables: raw columns as read, encoded columns, their schemas, and datasets."""
