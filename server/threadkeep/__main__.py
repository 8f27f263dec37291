from threadkeep.cli.main import main

main()
