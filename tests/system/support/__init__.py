"""What system tests share: Weir itself, clients for it, and targets for its rows."""
from .api import republish
from .http_target import HttpTarget
from .local import BUILD, HOST, PATIENCE, ROOT, accepts, free_port, wait_until
from .redis_server import Redis
from .weir import DAEMONS, WEIR, Weir

__all__ = ["BUILD", "DAEMONS", "HOST", "PATIENCE", "ROOT", "WEIR", "HttpTarget", "Redis", "Weir", "accepts",
           "free_port", "republish", "wait_until"]
