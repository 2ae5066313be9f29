"""Read Excel and OpenDocument workbooks, keeping the types of their cells."""
