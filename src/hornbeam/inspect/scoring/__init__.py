"""How well a model does on some rows: the scores that `hb.evaluate`, the report and the command all give."""
