"""Every route of the API, described once for both clients."""

from polyrec.client.data_routes import DataRoutes
from polyrec.client.list_routes import ListRoutes
from polyrec.client.service_routes import ServiceRoutes


class Routes(ListRoutes, DataRoutes, ServiceRoutes):
    pass
