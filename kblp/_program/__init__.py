"""What is minimised: losses, penalties, blocks of rows, and equation 10."""
