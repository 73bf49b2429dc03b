from agentnb.ui.cli import main

raise SystemExit(main())
