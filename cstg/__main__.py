from cstg.cli import main

main()
