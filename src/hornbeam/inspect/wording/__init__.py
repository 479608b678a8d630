"""Numbers and conditions as text that can be applied as printed."""
