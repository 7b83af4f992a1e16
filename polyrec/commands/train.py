from polyrec.commands.options import Commands


def register(commands: Commands) -> None:
    pass
