"""`python -m bizrec_widgets` is the bizrec command."""

from bizrec_widgets.cli import main

if __name__ == "__main__":
    main()
