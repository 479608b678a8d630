"""Reading a table from a file: first its cells, and then the values that they hold."""
