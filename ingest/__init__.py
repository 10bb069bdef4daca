"""This package reads the traces that agents record of their own work, keeps them, and sends scores back."""
