# This machine stands in for the board. test/runtime tells the story on real ones.
CC=cc
