"""What a question needs before it may be answered."""
