from kcipt_ci.cli import main

raise SystemExit(main())
