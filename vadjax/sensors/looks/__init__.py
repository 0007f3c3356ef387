"""What each place looks like to a pretrained network."""
