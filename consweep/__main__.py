"""The `consweep` command."""

from consweep._packages import claim


def main() -> None:
    claim()
    from consweep._cli import run_command

    run_command()


if __name__ == "__main__":
    main()
