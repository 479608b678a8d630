"""Choosing a benchmark's cases and sizes on the command line."""

import argparse


def read_choice(usage, sizes):
    """Return the numbers of rows to time, and a test of whether a case's title is asked for."""
    parser = argparse.ArgumentParser(description=usage, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*", metavar="WORD")
    parser.add_argument("--rows", type=int, action="append", help="a size to time in place of the usual ones")
    options = parser.parse_args()
    return options.rows or sizes, lambda case: not options.words or any(word in case for word in options.words)
