FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/polyrec && scripts/install.sh /opt/polyrec/bin/python --no-cache-dir .

FROM python:3.11-slim
COPY --from=build /opt/polyrec /opt/polyrec
COPY docker/service.sh /usr/local/bin/polyrec-service
RUN useradd --uid 10001 --create-home polyrec && install -d -o polyrec /var/lib/polyrec
USER polyrec
# Compiled kernels are kept in the volume, so that the trainer's start also warms the API's.
ENV PATH=/opt/polyrec/bin:$PATH NUMBA_CACHE_DIR=/var/lib/polyrec/kernels PYTHONUNBUFFERED=1
VOLUME /var/lib/polyrec
EXPOSE 8000
ENTRYPOINT ["polyrec-service"]
CMD ["serve"]
