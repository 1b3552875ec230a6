# A whole federation on one machine. A server named localhost listens on loopback only.
api_version: 3
name: fedseg_localhost
description: Four sites and an admin, on loopback

participants:
  - {name: localhost, type: server, org: coordinator, fed_learn_port: 8002}
  - {name: site-1, type: client, org: hospital_1}
  - {name: site-2, type: client, org: hospital_2}
  - {name: site-3, type: client, org: hospital_3}
  - {name: site-4, type: client, org: hospital_4}
  - {name: admin@example.org, type: admin, org: coordinator, role: project_admin}

builders:
  - path: nvflare.lighter.impl.workspace.WorkspaceBuilder
  - path: nvflare.lighter.impl.static_file.StaticFileBuilder
    args: {config_folder: config}
  - path: nvflare.lighter.impl.cert.CertBuilder
    # The root's lifetime cannot be changed later. Each participant's certificate lasts 360 days, and can be renewed.
    args: {root_valid_days: 1825}
  - path: nvflare.lighter.impl.signature.SignatureBuilder
