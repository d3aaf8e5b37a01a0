# The Wyoming service, for Home Assistant: see docs/home.md.
FROM python:3.14-slim
# With a linker, the compiled kernels load faster and take less memory.
RUN apt-get update && apt-get install -y --no-install-recommends binutils && rm -rf /var/lib/apt/lists/*
COPY . /source
RUN pip install --no-cache-dir "/source[wyoming]"
# The encoder and the compiled kernels are kept in /data, so that only the first start needs the internet.
ENV HOME=/data NUMBA_CACHE_DIR=/data/kernels
EXPOSE 10400
ENTRYPOINT ["sh", "/source/examples/home-assistant/run.sh"]
