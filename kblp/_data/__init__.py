"""One reader of tables, and one container of rows."""
