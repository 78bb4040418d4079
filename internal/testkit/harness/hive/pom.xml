<?xml version="1.0" encoding="UTF-8"?>
<!-- Names the release archive of Hive's standalone metastore: only that has the SQL of its lock tables. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>paimonfs</groupId>
  <artifactId>hive-harness</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <configuration>
          <outputDirectory>${jars}</outputDirectory>
          <artifactItems>
            <artifactItem>
              <groupId>org.apache.hive</groupId>
              <artifactId>hive-standalone-metastore-server</artifactId>
              <version>4.0.1</version>
              <classifier>bin</classifier>
              <type>tar.gz</type>
            </artifactItem>
          </artifactItems>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
