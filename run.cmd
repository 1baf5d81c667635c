@echo off
rem Runs a command in the project's locked environment, which it makes on first use. Needs Python 3 or uv.
setlocal
set "PATH=%PATH%;%~dp0.tools\Scripts"
call uv --version >nul 2>nul
if not errorlevel 1 goto ready
python -m venv "%~dp0.tools" || py -3 -m venv "%~dp0.tools" || exit /b 1
"%~dp0.tools\Scripts\python.exe" -m pip install --quiet uv 1>&2 || exit /b 1
:ready
call uv run --quiet --frozen --project "%~dp0." %*
exit /b %errorlevel%
