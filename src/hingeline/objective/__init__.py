"""What is minimised, and the proof of how nearly."""
