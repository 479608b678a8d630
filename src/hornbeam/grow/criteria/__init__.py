"""Split criteria. `interface` says what a criterion does, and `choice` builds one."""
