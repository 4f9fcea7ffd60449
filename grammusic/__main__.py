from grammusic.cli import main

main()
