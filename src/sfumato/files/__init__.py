"""Reading scans and tables, and writing derivatives."""
