"""The database: tables, transactions, migrations and backups."""
