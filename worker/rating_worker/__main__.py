from rating_worker.cli.main import main

main()
