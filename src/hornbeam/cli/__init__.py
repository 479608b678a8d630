"""The hornbeam command. `main` declares the options, and imports a command's module only to run it."""
