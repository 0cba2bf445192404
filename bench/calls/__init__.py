"""What a whole call costs, and how many one worker carries."""
