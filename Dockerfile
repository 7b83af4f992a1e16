FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/root/.cache/pip \
    python -m venv /opt/polyrec && sh scripts/install.sh /opt/polyrec/bin/python .

FROM python:3.11-slim
COPY --from=build /opt/polyrec /opt/polyrec
# The checkout's own mode may keep other users out.
COPY --chmod=755 docker/service.sh /usr/local/bin/polyrec-service
# A new named volume takes this folder's owner.
RUN useradd --uid 10001 --create-home polyrec && install -d -o polyrec -g polyrec /var/lib/polyrec
USER 10001
# Compiled kernels are kept in the volume, so that the trainer's start also warms the API's.
ENV PATH=/opt/polyrec/bin:$PATH NUMBA_CACHE_DIR=/var/lib/polyrec/kernels PYTHONUNBUFFERED=1
VOLUME /var/lib/polyrec
EXPOSE 8000
ENTRYPOINT ["polyrec-service"]
CMD ["serve"]
