"""specctra.py export BOARD DSN | import BOARD SES OUT: what KiCad's menus do, with its Python module."""

import sys

import pcbnew

action, board_path, specctra_path, *output = sys.argv[1:]
assert pcbnew.Version().startswith("9."), pcbnew.Version()
board = pcbnew.LoadBoard(board_path)
if action == "export":
    assert pcbnew.ExportSpecctraDSN(board, specctra_path)
else:
    assert pcbnew.ImportSpecctraSES(board, specctra_path)
    pcbnew.ZONE_FILLER(board).Fill(board.Zones())
    assert pcbnew.SaveBoard(output[0], board)
