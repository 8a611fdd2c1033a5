from sppnet.cli import main

main(prog_name="sppnet")
