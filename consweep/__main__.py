"""The `consweep` command."""

from consweep._packages import begin_own_process


def main() -> None:
    begin_own_process()
    from consweep.cli.app import run_command

    run_command()


if __name__ == "__main__":
    main()
