# This machine stands in for the board.
BOARD_CC=cc
scp() { test -f "$1"; }
