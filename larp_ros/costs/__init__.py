"""What a plan minimizes, one cost per file."""
