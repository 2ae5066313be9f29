from splitscore.cli import main

main()
