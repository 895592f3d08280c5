from lab.cli import main

main(prog_name="sampling-lab")
