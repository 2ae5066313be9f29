"""Export a model as one SQL query. `query.generate_sql` is the entry point."""
