"""What a certification leaves behind."""
