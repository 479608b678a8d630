"""Isolation trees (Liu, Ting and Zhou, 2008), which split a few rows at random and have no target."""
