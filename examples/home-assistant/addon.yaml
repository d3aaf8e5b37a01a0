# The manifest of a local add-on. Clone the project to /addons/acorns, and copy this file there as config.yaml.
name: acorns
slug: acorns
version: "0.2.0"
description: Wake words and commands that you teach by voice, in any language
arch: [aarch64, amd64]
init: false
map:
  - type: addon_config
    read_only: false
# Home Assistant reaches it as local-acorns:10400. Wyoming has no passwords, so the network does not, unless you map it.
ports:
  10400/tcp: null
ports_description:
  10400/tcp: Wyoming
options: {}
schema:
  fallback: str?
