from cohortveil.cli import main

main()
