"""The `motion` preset: whatever differs from a learnt background, and moves."""
