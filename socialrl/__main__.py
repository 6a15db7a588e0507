from socialrl.cli import main

main()
