include(GNUInstallDirs)

# A package carries there the libraries that differ between distributions.
# CMake would otherwise keep room for that path with empty entries, each of which means the current folder.
set_target_properties(harrier PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/harrier" BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS harrier)
install(FILES systemd/harrier.service DESTINATION lib/systemd/system)
install(FILES packaging/harrier.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES packaging/harrier.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME harrier)
install(FILES packaging/harrier.toml packaging/harrier.sudoers DESTINATION ${CMAKE_INSTALL_DATADIR}/harrier)
install(DIRECTORY packaging/monitoring DESTINATION ${CMAKE_INSTALL_DATADIR}/harrier)
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES LICENSE TYPE DOC)
