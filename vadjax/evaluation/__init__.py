"""Models and predictions against labels, one at a time or in sweeps."""
