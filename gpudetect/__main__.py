"""``python -m gpudetect``."""

from gpudetect.cli import main

if __name__ == "__main__":
    main()
