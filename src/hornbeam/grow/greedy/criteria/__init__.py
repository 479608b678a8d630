"""Split criteria. `interface` says what a criterion does, and an objective builds one."""
