"""Lets the tox environments share one folder, so that torch is installed once."""

from tox.plugin import impl
from tox.tox_env.python.virtual_env.runner import VirtualEnvRunner
from tox.tox_env.register import ToxEnvRegister


class Sharing(VirtualEnvRunner):
    @staticmethod
    def id() -> str:
        return "sharing"

    def setup(self) -> None:
        """tox empties a folder that another environment has signed, so sign it over first."""
        if (self.env_dir / ".tox-info.json").exists():
            with self.cache.compare({"name": self.name, "type": type(self).__name__}, "ToxEnv"):
                pass
        super().setup()


@impl
def tox_register_tox_env(register: ToxEnvRegister) -> None:
    register.add_run_env(Sharing)
