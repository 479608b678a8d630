"""Tables to read: a model's rules, and the splits of one column."""
