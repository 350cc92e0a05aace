"""Text files and spreadsheets: tables whose layout and types must be told from their cells."""
