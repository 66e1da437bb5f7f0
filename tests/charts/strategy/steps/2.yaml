strategy: Recreate
