"""The registry holds named things in versions that never change."""
