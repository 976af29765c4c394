from netrans.cli import main

main(prog_name="netrans")
