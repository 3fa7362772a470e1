from botworker.cli import main

main()
